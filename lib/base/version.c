#include <tilebed/tilebed.h>

/* The build defines TB_VERSION from the project's version. */
const char *tilebed_version(void) { return TB_VERSION; }
