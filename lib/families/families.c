/* The table of kernel families. Of two plans with the same estimate, the dispatcher takes the earlier's. An
 * option word comes before any other that it begins with. */
#include "families/direct/direct.h"
#include "families/multistage/multistage.h"
#include "families/skinny/skinny.h"
#include "families/sm90/im2col.h"
#include "families/sm90/sm90.h"
#include "families/sm90_dynamic/dynamic.h"

const tb_family *const tb_families[] = {&tb_sm90,         &tb_sm90_emulated, &tb_sm90_im2col,
                                        &tb_multistage,   &tb_direct,        &tb_sm90_dynamic_pingpong,
                                        &tb_sm90_dynamic, &tb_skinny,        NULL};
