/* For clang-tidy, in place of the file that the library makes of a user's epilogue. */
typedef double scalar;
scalar user_epilogue(scalar x, long long row, long long column, long long batch, const void *data);
