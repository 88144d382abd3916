/* Other people's GEMMs. A library holds one subject or several, and is never unloaded. */
#ifndef TB_TESTBED_WORKER_FOREIGN_H
#define TB_TESTBED_WORKER_FOREIGN_H

#include "testbed/worker/protocol.h"

/* NULL except in a worker that a fork server started. */
extern const tb_hosted_subjects *tb_hosted;

/* The name of subject number `index` among those that have the types of --types; TILEBED_UNSUPPORTED after
 * the last. */
tilebed_status tb_foreign_name(const tb_settings *settings, int index, char name[TB_NAME_BYTES]);
/* The declaration, with the settings' domain applied. A BLAS also has any GEMM whose symbol is `name`. */
tilebed_status tb_foreign_find(const tb_settings *settings, const char *name, tilebed_subject *declared);

#endif
