/* NVIDIA does not document the section .nv.info. Its records are those that nvcc 13.0 was seen to write. */
#include "cudart/cubin.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

/* Only one of the format SIZED has contents, and the others keep a value in `bytes`. */
typedef struct {
  uint8_t format, attribute;
  uint16_t bytes;
  uint32_t symbol, value;
} record;

enum { INFO_SECTION = SHT_LOPROC, RECORD_HEADER_BYTES = 4, SIZED = 4, REGISTER_COUNT = 0x2f };

typedef struct {
  const char *start;
  size_t bytes;
  Elf64_Ehdr header;
} file;

static bool read_at(const file *f, uint64_t offset, void *to, size_t bytes) {
  return offset <= f->bytes && bytes <= f->bytes - offset && memcpy(to, f->start + offset, bytes);
}

static bool read_section(const file *f, uint32_t index, Elf64_Shdr *section) {
  return index < f->header.e_shnum &&
         read_at(f, f->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool is_named(const file *f, uint32_t table, uint32_t index, const char *name) {
  Elf64_Shdr symbols, names;
  Elf64_Sym symbol;
  if (!read_section(f, table, &symbols) || !read_section(f, symbols.sh_link, &names) ||
      !read_at(f, symbols.sh_offset + index * sizeof symbol, &symbol, sizeof symbol))
    return false;
  const uint64_t at = names.sh_offset + symbol.st_name;
  return at < f->bytes && strlen(name) < f->bytes - at && strcmp(f->start + at, name) == 0;
}

uint32_t tb_cubin_registers(const char *cubin, size_t bytes, const char *kernel) {
  file f = {.start = cubin, .bytes = bytes};
  if (!read_at(&f, 0, &f.header, sizeof f.header)) return 0;
  Elf64_Shdr section;
  for (uint32_t i = 0; read_section(&f, i, &section); i++) {
    record r;
    for (uint64_t at = 0; section.sh_type == INFO_SECTION && at + sizeof r <= section.sh_size &&
                          read_at(&f, section.sh_offset + at, &r, sizeof r);
         at += RECORD_HEADER_BYTES + (r.format == SIZED ? r.bytes : 0u))
      if (r.format == SIZED && r.attribute == REGISTER_COUNT &&
          is_named(&f, section.sh_link, r.symbol, kernel))
        return r.value;
  }
  return 0;
}
