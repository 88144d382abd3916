/* What the benchmark is asked to time: problem files, suites and forced kernels. */
#include "base/arithmetic.h"
#include "bench/csv.h"
#include "bench/problem_file.h"
#include "cli/bench_options.h"
#include "common/shim.h"
#include "unit/support/mangle.h"

#define KERNEL "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_128x128x8_32x64x1"

static const char every_column[] =
    "class,input,output,accumulator,layout,m,n,k,batch,timing,batching,input_b,output_layout,alpha,beta,"
    "bias,activation,tiling,"
    "split_k,stream_k\n"
    "\"a, \"\"b\"\"\",u8,s32,s32,tn,1,2,3,4,eager,array,s8,t,-2,1,column,relu,tall,5,yes\n"
    "größe,f16,f16,f16,nt,2147483647,8,9,1,graph,single,f16,n,0.25,0,no,gelu_tanh,automatic,0,no\n";

/* The problems that `text` asks for, completed and written back. The caller frees it. */
static char *written_back(const char *text) {
  tb_benchmarks list = {0};
  ASSERT_OK(tb_problem_file_parse("text", text, NULL, &list));
  for (size_t at = 0; at < list.count; at++) ASSERT_OK(tb_benchmark_complete(&list.items[at]));
  char *written;
  size_t bytes;
  FILE *file = open_memstream(&written, &bytes);
  tb_columns_write_header(file, tb_columns_for(&list));
  for (size_t at = 0; at < list.count; at++) {
    fputc('\n', file);
    tb_columns_write_row(file, tb_columns_for(&list), &list.items[at]);
  }
  fputc('\n', file);
  fclose(file);
  tb_benchmarks_free(&list);
  return written;
}

static void expect_written_back(const char *text, const char *expected) {
  char *written = written_back(text);
  EXPECT_THAT(strcmp(written, expected) == 0, "%s\nwas read as\n%s", text, written);
  free(written);
}

TEST(BenchProblems, every_column_is_read_and_written) { expect_written_back(every_column, every_column); }

TEST(BenchProblems, only_the_columns_of_timed_operations_count) {
  char *clean = written_back("m,n,k\n1,2,3"),
       *fused = written_back("operation,m,n,k,middle\nfused,64,64,64,32");
  expect_written_back("m,n,k,experts\n1,2,3,8", clean);
  EXPECT_THAT(!strstr(fused, "images"), "a fused problem is written as %s", fused);
  free(clean), free(fused);
}

TEST(BenchProblems, a_row_of_totals_is_no_problem) {
  char *clean = written_back("class,m,n,k\na,1,2,3\nb,4,5,6");
  expect_written_back("class,m,n,k\na,1,2,3\nb,4,5,6\nTotal,5,7,9", clean);
  free(clean);
}

TEST(BenchProblems, a_row_becomes_the_problem_that_blas_would_mean) {
  tb_benchmarks list = {0};
  ASSERT_OK(tb_problem_file_parse("text", "input,layout,m,n,k,batch\ntf32,tn,2,3,5,7", NULL, &list));
  ASSERT_OK(tb_benchmark_complete(&list.items[0]));
  tb_problem parts[TB_PARTS];
  const tilebed_problem problem = tb_planning_call(&list.items[0], parts).parts[TB_MAIN];
  EXPECT(problem.a.layout == TILEBED_ROW_MAJOR && problem.b.layout == TILEBED_COLUMN_MAJOR);
  EXPECT(problem.d.layout == TILEBED_COLUMN_MAJOR && problem.d.type == TILEBED_F32);
  EXPECT(problem.batch.kind == TILEBED_STRIDED && problem.batch.count == 7);
  EXPECT(*problem.alpha == 1 && *problem.beta == 0);
  EXPECT_EQ(tb_problem_flops(&list.items[0].problem), 2 * 2 * 3 * 5 * 7);
  EXPECT_EQ(tb_problem_bytes(&list.items[0].problem), (10 + 15 + 6) * 4 * 7);
  tb_benchmarks_free(&list);
}

TEST(BenchProblems, files_are_read_as_people_save_them) {
  static const char *const forms[] = {
      "input,m,n,k\nf16,1000000,2,3",
      "input,m,n,k\r\n\r\nf16,1000000,2,3\r\n,,,\r\n",
      "input,m,n,k\rf16,1000000,2,3\r",
      "Input;M;N;K;\nF16;1E+06;2.0;3;\n",
      "input\tm\tn\tk\nf16\t1000000\t2\t3\n",
      "\"input\", \"m\" , n , k\n\"f16\", \"1000000\", 2 , 3 \n",
      "Our layers, as of \"May\n\n# note\nk,comment,n,m,input,alpha\n3,\"two\nlines\",2,1000000,f16,\n# end",
  };
  for (size_t at = 0; at < TB_COUNT(forms); at++)
    expect_written_back(forms[at], "class,input,output,accumulator,layout,m,n,k,batch,timing\n"
                                   "all,f16,f16,f32,nn,1000000,2,3,1,graph\n");
}

TEST(BenchProblems, other_tools_files_mean_what_they_say) {
  static const char *const cases[][2] = {
      {"M,N,K,dtype,transA,transB,batch_count\n4096,512,1024,bf16,T,N,32",
       "m,n,k,input,layout,batch\n4096,512,1024,bf16,tn,32"},
      {"B,M,N,K\n1,1,2,3\n16,1,2,3", "m,n,k,batch\n1,2,3,1\n1,2,3,16"},
      {"m,n,k,a_t,b_t\n1,2,3,false,true\n1,2,3,1,0", "m,n,k,layout\n1,2,3,nt\n1,2,3,tn"},
      {"m,n,k,trans_b,Precision\n1,2,3,T,half", "m,n,k,layout,input\n1,2,3,nt,f16"},
      {"M,N,K,dtype,outdtype\n1,2,3,torch.bfloat16,torch.float32\n1,2,3,int8,int32",
       "m,n,k,input,output\n1,2,3,bf16,f32\n1,2,3,s8,s32"},
      {"M,N,K,a_type,b_type,c_type,d_type,compute_type\n1,2,3,f8_r,bf8_r,f32_r,f16_r,f32_r",
       "m,n,k,input,input_b,output\n1,2,3,e4m3,e5m2,f16"},
      {"OperationKind,Operation,m,n,k,A,B,C,batch_count,accum\ngemm,cutlass_x,1,2,3,f16:row,f16:column,f32:"
       "row,4,f32",
       "m,n,k,input,layout,output,output_layout,batch\n1,2,3,f16,tn,f32,t,4"},
      /* Our own titles win, and a vague title over other values is not ours. */
      {"m,n,k,dtype,input,transA,layout,B,batch\n1,2,3,x,f16,T,nt,7,2",
       "m,n,k,input,layout,batch\n1,2,3,f16,nt,2"},
      {"type,m,n,k,b\nattention,1,2,3,none of ours", "m,n,k\n1,2,3"},
  };
  for (size_t at = 0; at < TB_COUNT(cases); at++) {
    char *meant = written_back(cases[at][1]);
    expect_written_back(cases[at][0], meant);
    free(meant);
  }
}

TEST(BenchProblems, a_mistake_is_named_with_its_line) {
  static const char *const cases[][2] = {
      {"", "header that names the columns m, n and k"},
      {"m,n,k\n", "no problem under the header"},
      {"m,n,k,M\n1,2,3,4", "text:1: the header names the column m twice"},
      {"title\r\nm,n,k\r\n\r\n1,2,x", "text:4: k is \"x\", but must be a whole number"},
      {"m,n,k\n1,,3", "n is empty"},
      {"m,n,k\n0,2,3", "from 1 to 2147483647"},
      {"m,n,k\n2147483648,2,3", "from 1 to 2147483647"},
      {"m;n;k\n1;2;500.000", "no thousands separator"},
      {"m,n,k\n1,2,\"500,000\"", "no thousands separator"},
      {"m,n,k\n1,2,500,000", "is a number written with a comma?"},
      {"m,n,k,batch,input\n4,096,512,64", "4,096 looks like one number"},
      {"m,n,k,note\n512,64,1,024", "1,024 looks like one number"},
      {"m,n,k,dtype\n1,2,3,int3", "dtype is \"int3\""},
      {"m,n,k,transA\n1,2,3,maybe", "transA is \"maybe\", but must be n or t"},
      {"B,m,n,k\n2,1,2,3\nx,1,2,3", "text:3: B is \"x\""},
      {"m,n,k\n1,2,\"3\n4,5,6", "text:2: a quotation mark is never closed"},
      {"m;n;k;alpha\n1;2;3;0,5", "with a decimal point"},
      {"m,n,k,beta\n1,2,3,nan", "beta is \"nan\""},
      {"m,n,k,input\n1,2,3,fp4", "must be f32, f64, f16, bf16, tf32, e4m3, e5m2, s8, u8, s32, s4, u4 or b1"},
      {"m,n,k,layout\n1,2,3,ntn", "two letters"},
      {"m,n,k,math\n1,2,3,fast", "plain or split"},
      {"m,n,k,operation\n1,2,3,fused", "needs a middle"},
      {"m,n,k,middle\n1,2,3,4", "no size but m, n and k"},
      {"m,n,k,operation,middle,batch\n1,2,3,fused,4,2", "not a batch"},
      {"m,n,k,layout\n1,2,3,cn", "a gemm problem has no conjugates"},
      {"m,n,k,timing\n1,2,3,lazy", "graph, eager or elementwise"},
      {"m,n,k,class\n1,2,3,gr\xF6\xDF"
       "e",
       "UTF-8"},
      {"m,n,k,input,accumulator\n1,2,3,bf16,f16", "bf16 inputs are summed in f32"},
      {"m,n,k,input,output,alpha\n1,2,3,s8,s32,0.5", "takes integers"},
      {"m,n,k,batching,batch\n1,2,3,grouped,4097", "4096 groups"},
      {"m,n,k,batch\n2e9,2e9,2e9,2e9", "the limit is 2^50"},
      {"m,n,k,input,kernel\n1,2,3,f64," KERNEL, "input is f64, but the kernel's is f32"},
  };
  for (size_t at = 0; at < TB_COUNT(cases); at++) {
    tb_benchmarks list = {0};
    EXPECT_ERROR(tb_problem_file_parse("text", cases[at][0], NULL, &list), TILEBED_INVALID_ARGUMENT,
                 cases[at][1]);
    tb_benchmarks_free(&list);
  }
}

/* As in a file of results, where the dispatcher has swapped or transposed the operands. */
TEST(BenchProblems, keeps_its_own_layouts_beside_a_kernel_that_has_others) {
  char *text = written_back("m,n,k,input,input_b,layout,kernel\n"
                            "1,2,3,u8,s8,tt,SM80_Device_Gemm_s8t_u8n_s32t_tensor_op_s32_64x64x64");
  EXPECT_CONTAINS(text, "u8,s32,s32,tt,1,2,3,");
  EXPECT(!strstr(text, "output_layout"));
  free(text);
}

static tilebed_status parse_repeated(const char *piece, int times) {
  char *text;
  size_t bytes;
  FILE *file = open_memstream(&text, &bytes);
  fputs("m,n,k\n", file);
  while (times--) fputs(piece, file);
  fclose(file);
  tb_benchmarks list = {0};
  const tilebed_status status = tb_problem_file_parse("text", text, NULL, &list);
  tb_benchmarks_free(&list);
  free(text);
  return status;
}

TEST(BenchProblems, limits_are_kept) {
  EXPECT_OK(parse_repeated("1,2,3\n", TB_MAX_BENCHMARKS));
  EXPECT_ERROR(parse_repeated("1,2,3\n", TB_MAX_BENCHMARKS + 1), TILEBED_INVALID_ARGUMENT, "more than 10000");
  EXPECT_ERROR(parse_repeated("1", TB_CSV_MAX_RECORD_BYTES), TILEBED_INVALID_ARGUMENT, "longer than 16384");
  EXPECT_ERROR(parse_repeated(",", TB_CSV_MAX_CELLS), TILEBED_INVALID_ARGUMENT, "more than 256 columns");
  EXPECT_ERROR(tb_problem_file_read("/dev/zero", NULL, &(tb_benchmarks){0}), TILEBED_INVALID_ARGUMENT,
               "larger than");
}

/* Whatever is accepted must also survive being written and read again. */
TEST(BenchProblems, survives_damaged_files) {
  unsigned seed = 1;
  int accepted = 0, refused = 0;
  for (int round = 0; round < 10000; round++) {
    char mangled[TB_MANGLED_BYTES];
    tb_mangle(every_column, &seed, mangled);
    tb_benchmarks list = {0};
    if (tb_problem_file_parse("text", mangled, NULL, &list) == TILEBED_OK) {
      char *written = written_back(mangled);
      expect_written_back(written, written);
      free(written);
      accepted++;
    } else {
      refused += EXPECT_CONTAINS(tilebed_last_error(), "text:");
    }
    tb_benchmarks_free(&list);
  }
  EXPECT(accepted > 300 && refused > 300);
}

TEST(BenchProblems, text_never_becomes_a_formula) {
  static const char *const cases[][2] = {{"=1+1", "'=1+1"},    {"+a", "'+a"},
                                         {"-a", "'-a"},        {"@a", "'@a"},
                                         {"a;=1", "\"a;=1\""}, {"=A(\"x\",1)", "\"'=A(\"\"x\"\",1)\""},
                                         {"#1", "\"#1\""},     {"8-bit", "8-bit"}};
  for (size_t at = 0; at < TB_COUNT(cases); at++) {
    char cell[64];
    FILE *file = fmemopen(cell, sizeof cell, "w");
    tb_csv_write_text(file, cases[at][0]);
    fclose(file);
    EXPECT_STREQ(cell, cases[at][1]);
  }
}

TEST(BenchProblems, groups_are_uneven_and_add_up) {
  tb_benchmark benchmark = tb_benchmark_of_size(128, 1, 1);
  benchmark.problem.count = 64;
  int64_t rows[64], total = 0, least = INT64_MAX, most = 0;
  tb_group_rows(&benchmark.problem, rows);
  for (int group = 0; group < 64; group++) {
    total += rows[group];
    least = TB_MIN(least, rows[group]);
    most = TB_MAX(most, rows[group]);
  }
  EXPECT_EQ(total, 8192);
  EXPECT(least >= 0 && least < 32 && most > 224 && most < 320);
}

/* How many benchmarks a command line asks for, and the first of them. */
static tilebed_status ask(const char *suite, const char *classes, char *kernel, size_t *count,
                          tb_benchmark *first) {
  tb_bench_options shared = {.classes = classes};
  tb_benchmarks list = {0};
  tilebed_status status = suite ? tb_options_take(&shared, 's', suite) : TILEBED_OK;
  if (status == TILEBED_OK) status = tb_options_benchmarks(&shared, (char *[]){kernel, NULL}, &list);
  *count = list.count;
  *first = list.count ? list.items[0] : (tb_benchmark){0};
  tb_benchmarks_free(&list);
  tb_benchmarks_free(&shared.stated);
  return status;
}

TEST(BenchProblems, the_suites_hold_what_the_manual_says) {
  size_t count;
  tb_benchmark first;
  ASSERT_OK(ask("workloads", "LARGE,*-batch", NULL, &count, &first));
  EXPECT_EQ(count, 27 + 21);
  ASSERT_OK(ask("deepbench", NULL, NULL, &count, &first));
  EXPECT_EQ(count, 243);
  ASSERT_OK(ask("layers", "forward", NULL, &count, &first));
  EXPECT_EQ(count, 88);
  ASSERT_OK(ask("sweep", NULL, NULL, &count, &first));
  EXPECT_EQ(count, 6 * 2 * (9 + 4 + 3 + 6 + 37 + 3 + 4));
  ASSERT_OK(ask("sweep", "hgemm-small-preset", NULL, &count, &first));
  char label[TB_LABEL_BYTES];
  tb_benchmark_label(&first, label);
  EXPECT_STREQ(label, "f16>f16 tt 16x16x16 beta=1 tiling=small");
  EXPECT_ERROR(ask("nope", NULL, NULL, &count, &first), TILEBED_INVALID_ARGUMENT,
               "sweep, deepbench, layers, main");
  EXPECT_ERROR(ask("main", "nope", NULL, &count, &first), TILEBED_UNSUPPORTED,
               "no problem is of the class nope");
}

TEST(BenchProblems, a_kernel_takes_the_problems_that_it_agrees_with) {
  size_t count;
  tb_benchmark first;
  ASSERT_OK(ask(NULL, NULL, KERNEL, &count, &first));
  EXPECT(count == 1 && first.problem.m == 4096);
  ASSERT_OK(ask("main", NULL, KERNEL, &count, &first));
  EXPECT_EQ(count, 1);
  EXPECT_STREQ(first.kernel, KERNEL);
  EXPECT_STREQ(first.layout, "nt");
  EXPECT_STREQ(first.output_layout, "t");
  EXPECT_ERROR(ask("sweep", NULL, KERNEL, &count, &first), TILEBED_UNSUPPORTED,
               "types, layouts and batching");
}
