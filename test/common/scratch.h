/* Temporary folders for tests. */
#ifndef TB_COMMON_SCRATCH_H
#define TB_COMMON_SCRATCH_H

/* The path of a new, empty folder, which is removed with all that is in it when this process exits. Ends the
 * process where none can be made. */
const char *tb_scratch_folder(void);

#endif
