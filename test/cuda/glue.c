#include "cuda/glue.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <ctype.h>
#include <string.h>

static const struct {
  const char *name, *header;
} cuda_types[] = {[TILEBED_F32] = {"float"},
                  [TILEBED_F64] = {"double"},
                  [TILEBED_F16] = {"__half", "cuda_fp16.h"},
                  [TILEBED_BF16] = {"__nv_bfloat16", "cuda_bf16.h"},
                  [TILEBED_TF32] = {"float"},
                  [TILEBED_E4M3] = {"__nv_fp8_e4m3", "cuda_fp8.h"},
                  [TILEBED_E5M2] = {"__nv_fp8_e5m2", "cuda_fp8.h"},
                  [TILEBED_S8] = {"int8_t"},
                  [TILEBED_U8] = {"uint8_t"},
                  [TILEBED_S32] = {"int32_t"}};

const char *tb_cuda_type_name(tilebed_type type) {
  return type < TB_COUNT(cuda_types) && cuda_types[type].name ? cuda_types[type].name : "void";
}

/* The names that a call may use. Those up to D may be written in capitals too. */
enum { M, N, K, A, B, C, D, LDA, LDB, LDC, LDD, ALPHA, BETA, STREAM, VARIABLES };

static const struct {
  const char *name, *type, *value; /* the types' aliases are declared in write_subject */
} variables[VARIABLES] = {{"m", "int", "m"},
                          {"n", "int", "n"},
                          {"k", "int", "k"},
                          {"a", "tilebed_a *", "a.data"},
                          {"b", "tilebed_b *", "b.data"},
                          {"c", "tilebed_d *", "c.data"},
                          {"d", "tilebed_d *", "d.data"},
                          {"lda", "int", "a.ld"},
                          {"ldb", "int", "b.ld"},
                          {"ldc", "int", "c.ld"},
                          {"ldd", "int", "d.ld"},
                          {"alpha", "tilebed_scalar", "alpha[0]"},
                          {"beta", "tilebed_scalar", "beta[0]"},
                          {"stream", "cudaStream_t", "stream"}};

static bool is_in_name(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

/* Whether the call has this identifier, other than as a member. */
static bool mentions(const char *call, const char *name) {
  const size_t length = strlen(name);
  for (const char *at = call; (at = strstr(at, name)); at++)
    if (!is_in_name(at[length]) && (at == call || (!is_in_name(at[-1]) && at[-1] != '.'))) return true;
  return false;
}

static bool uses_capital(const char *call, int variable) {
  return variable <= D && mentions(call, (char[]){(char)toupper(variables[variable].name[0]), '\0'});
}

static bool uses(const char *call, int variable) {
  return mentions(call, variables[variable].name) || uses_capital(call, variable);
}

/* A file often has its own M, N and K as macros, for its main function. The call's take their place. */
static void write_variables(FILE *out, const char *call) {
  for (int i = 0; i < VARIABLES; i++) fprintf(out, "#undef %s\n", variables[i].name);
  for (int i = 0; i < VARIABLES; i++) {
    /* A call that has only one of c and d updates it in place. */
    const int source = i == C && !uses(call, D) ? D : i == LDC && !(uses(call, C) && uses(call, D)) ? LDD : i;
    const char *name = variables[i].name, *type = variables[i].type;
    if (uses(call, i))
      fprintf(out, "  %s %s = (%s)tilebed_given->%s;\n", type, name, type, variables[source].value);
    if (uses_capital(call, i)) fprintf(out, "#undef %1$c\n  auto &%1$c = %2$s;\n", toupper(*name), name);
  }
}

/* What a call cannot be told, it is not asked for. */
static void write_domain(FILE *out, const char *call) {
  const bool separate_c = uses(call, C) && uses(call, D);
  const bool has_strides =
      uses(call, LDA) && uses(call, LDB) &&
      (separate_c ? uses(call, LDC) && uses(call, LDD) : uses(call, LDC) || uses(call, LDD));
  fprintf(out, "  TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR), 0%s%s%s%s, %s,\n",
          uses(call, ALPHA) ? "" : " | TILEBED_ONLY_ALPHA_ONE",
          uses(call, BETA) ? "" : " | TILEBED_ONLY_BETA_ZERO", has_strides ? "" : " | TILEBED_ONLY_PACKED",
          uses(call, STREAM) ? "" : " | TILEBED_ONLY_DEFAULT_STREAM",
          separate_c ? "TILEBED_HAS_SEPARATE_C" : "0");
  fputs("  0, 0, 0, 0, INT32_MAX};\n", out);
}

/* The subject is named for the function or kernel that is given the output: the last name, outside any
 * brackets, before the call's last mention of c or d. */
static void write_name(FILE *out, const char *call) {
  const char *name = "call", *latest = name;
  int depth = 0;
  for (const char *at = call; *at; at++) {
    depth += (*at == '(' || *at == '<') - (*at == ')' || (*at == '>' && (at == call || at[-1] != '-')));
    if (*at == ';') depth = 0;
    if (!is_in_name(*at) || (at > call && is_in_name(at[-1]))) continue;
    if (strncmp(at, "if", 2) == 0 && !is_in_name(at[2])) depth--; /* its brackets do not count */
    if (depth <= 0) latest = at;
    if (strchr("cdCD", *at) && !is_in_name(at[1])) name = latest;
  }
  fputc('"', out);
  while (is_in_name(*name)) fputc(*name++, out);
  fputc('"', out);
}

static void write_subject(FILE *out, const char *call, tb_types types) {
  const tilebed_type operands[] = {types.a, types.b, types.d, tb_scalar_type(types)};
  static const char *const aliases[] = {"a", "b", "d", "scalar"};
  for (size_t i = 0; i < TB_COUNT(operands); i++) {
    if (operands[i] < TB_COUNT(cuda_types) && cuda_types[operands[i]].header)
      fprintf(out, "#include <%s>\n", cuda_types[operands[i]].header);
    fprintf(out, "typedef %s tilebed_%s;\n", tb_cuda_type_name(operands[i]), aliases[i]);
  }
  fputs("#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n"
        "static tilebed_status tilebed_call(const tilebed_problem *tilebed_given, void *) {\n",
        out);
  write_variables(out, call);
  fprintf(out, "#line 1 \"--call\"\n%s\n;\n", call);
  /* A grid of no blocks is an error, but does no harm where there is nothing to compute. */
  fputs("  const bool tilebed_failed = cudaGetLastError() && tilebed_given->m && tilebed_given->n;\n"
        "  return tilebed_failed ? TILEBED_DEVICE_ERROR : TILEBED_OK;\n}\n"
        "const tilebed_subject tilebed_subject_under_test = {TILEBED_SUBJECT_VERSION, ",
        out);
  write_name(out, call);
  fprintf(out,
          ", tilebed_call, nullptr, true,\n"
          "  tilebed_type(%d), tilebed_type(%d), tilebed_type(%d), tilebed_type(%d),\n",
          types.a, types.b, types.d, types.accumulator);
  write_domain(out, call);
}

tilebed_status tb_write_glue(FILE *out, const char *path, const char *call, tb_types types) {
  TB_REQUIRE(!strpbrk(path, "\"\n"), "nvcc cannot include %s, for the quote or line end in its name", path);
  /* Our header comes first, out of the reach of the file's macros. */
  fprintf(out, "#include <tilebed/subject.h>\n#include \"%s\"\n", path);
  if (!call) return TILEBED_OK;
  TB_REQUIRE(uses(call, A) && uses(call, B) && (uses(call, C) || uses(call, D)),
             "--call must use a, b, and c or d, as in 'sgemm(m, n, k, alpha, a, b, beta, c)'");
  TB_REQUIRE(!uses(call, BETA) || uses(call, C), "--call has beta, so it must have c as well");
  write_subject(out, call, tb_types_with_defaults(types));
  return TILEBED_OK;
}
