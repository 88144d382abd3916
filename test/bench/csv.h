/* Comma-separated text as spreadsheets read and write it (RFC 4180, with a choice of separator). */
#ifndef TB_BENCH_CSV_H
#define TB_BENCH_CSV_H

#include <tilebed/tilebed.h>

#include <stdio.h>

enum { TB_CSV_MAX_CELLS = 256, TB_CSV_MAX_RECORD_BYTES = 16384 };

typedef struct {
  const char *next; /* the rest of the text, which ends in a NUL */
  int line;         /* on which `next` lies */
  char separator;
} tb_csv_reader;

typedef struct {
  int line;
  int count;                     /* up to the last cell that is not empty: 0 for a blank record */
  char *cells[TB_CSV_MAX_CELLS]; /* unquoted and trimmed */
  char text[TB_CSV_MAX_RECORD_BYTES];
} tb_csv_record;

/* A line that starts with # reads as a blank record. Moves on even where it fails. */
tilebed_status tb_csv_read(tb_csv_reader *reader, tb_csv_record *record);

/* Writes one cell that every spreadsheet shows as this text, and none takes for a formula. */
void tb_csv_write_text(FILE *file, const char *text);

#endif
