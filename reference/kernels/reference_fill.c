/* Fills matrices on the device. Each value is a hash of the seed and the element's position. */
#include "reference_elements.h"

DEVICE u64 hash(u64 seed, s64 counter) {
  u64 x = seed + (u64)counter * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

/* The sum of three uniform values in (-1, 1) has mean 0 and variance 1. The factor fills f64's low bits. */
DEVICE f64 about_normal(u64 bits) {
  const u32 mask = (1u << 21) - 1, sum = ((u32)bits & mask) + ((u32)(bits >> 21) & mask) + (u32)(bits >> 43);
  return (sum - 1.5 * mask) * (2.0 / mask);
}

DEVICE f64 value_at(const reference_fill_parameters *p, position at) {
  const s64 row = at.batch * p->to.rows + at.row;
  const u64 bits = hash(hash(p->seed, row), at.column);
  if (p->choices == 0) return about_normal(bits);
  if (p->period > 1 && (u64)(row + at.column) % p->period != 0) return 0;
  return p->lowest + (u32)((bits >> 32) * p->choices >> 32);
}

/* The byte that element `at` starts. Bits past the end of a stored row are ones. */
DEVICE u8 shared_byte(const reference_fill_parameters *p, position at) {
  const int type = p->to.view.type, width = width_of(type);
  const bool along_rows = runs_along_rows(p->to.view);
  u64 byte = 0;
  int bit = 0;
  ROLLED for (; bit < 8 && at.row < p->to.rows && at.column < p->to.columns; bit += width) {
    byte |= element_of(type, value_at(p, at)).bits << bit;
    at.row += !along_rows, at.column += along_rows;
  }
  return (u8)(byte | 0xffu << bit);
}

DEVICE void fill(const reference_fill_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->to); element += element_step()) {
    const position at = position_of(p->to, element);
    const s64 address = address_of(p->to.view, at.batch, at.row, at.column);
    if (width_of(p->to.view.type) >= 8) {
      store_element(p->to.view.type, address, value_at(p, at));
    } else if (address % 8 == 0) {
      const u8 byte = shared_byte(p, at);
      store_global(byte_at(address), &byte, 1);
    }
  }
}

KERNEL(reference_fill, fill, reference_fill_parameters, REFERENCE_THREADS, 1)
