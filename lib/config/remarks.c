#include "config/remarks.h"

#include "base/arithmetic.h"

/* A word comes before any other that it begins with. */
const char *const tb_remarks[] = {
    /* Mainloops, schedules and alignments */
    "align1", "align2", "align4", "align8", "align16", "auto_schedule", "cluster", "cooperative", "cpasync",
    "direct_store", "epilogue", "multistage", "narrow_wgmma", "non_warpspecialized", "nosmem", "persistent",
    "pingpong", "rs", "singlestage", "sk", "sliced_k", "slicedk", "split_k", "splitk", "ss", "stream_k",
    "streamk", "tma", "unspecialized", "warpspecialized", "ws",
    /* Epilogues that every kernel has */
    "bias_bf16", "bias_f16", "bias_f32", "bias", "BiasF16", "BiasF32", "BiasS8", "GELU", "identity", "Legacy",
    "LinComb", "noScale", "ReLU", "SiLU", "VoidC", "WithC", "ScaledLinCombPerRowBiasEltAct",
    "ScaledLinCombPerColBiasEltAct",
    /* Instructions, and the tests' own affairs */
    "fast_accum", "fastacc", "fastaccum", "fp8_fast_accum", "884", "1688", "16816", "3x", "brief",
    "updated_batch_count"};

const size_t tb_remark_count = TB_COUNT(tb_remarks);
