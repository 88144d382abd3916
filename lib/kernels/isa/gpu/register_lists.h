/* Register lists for asm statements. */
#ifndef TB_ISA_GPU_REGISTER_LISTS_H
#define TB_ISA_GPU_REGISTER_LISTS_H

#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_f64
#define ACCUMULATOR_CONSTRAINT "d"
#elif FORMAT(ACCUMULATOR_TYPE) == FORMAT_f32
#define ACCUMULATOR_CONSTRAINT "f"
#else
#define ACCUMULATOR_CONSTRAINT "r"
#endif

/* COLUMNS_n(f) calls f once for each eight of n columns, after the first eight. f gets the asm operand
 * numbers of those columns' sums: four where a register holds one sum, then two where it holds two. */
#define COLUMNS_8(f)
#define COLUMNS_16(f) COLUMNS_8(f) f(7, 8, 9, 10, 5, 6)
#define COLUMNS_24(f) COLUMNS_16(f) f(11, 12, 13, 14, 7, 8)
#define COLUMNS_32(f) COLUMNS_24(f) f(15, 16, 17, 18, 9, 10)
#define COLUMNS_40(f) COLUMNS_32(f) f(19, 20, 21, 22, 11, 12)
#define COLUMNS_48(f) COLUMNS_40(f) f(23, 24, 25, 26, 13, 14)
#define COLUMNS_56(f) COLUMNS_48(f) f(27, 28, 29, 30, 15, 16)
#define COLUMNS_64(f) COLUMNS_56(f) f(31, 32, 33, 34, 17, 18)
#define COLUMNS_72(f) COLUMNS_64(f) f(35, 36, 37, 38, 19, 20)
#define COLUMNS_80(f) COLUMNS_72(f) f(39, 40, 41, 42, 21, 22)
#define COLUMNS_88(f) COLUMNS_80(f) f(43, 44, 45, 46, 23, 24)
#define COLUMNS_96(f) COLUMNS_88(f) f(47, 48, 49, 50, 25, 26)
#define COLUMNS_104(f) COLUMNS_96(f) f(51, 52, 53, 54, 27, 28)
#define COLUMNS_112(f) COLUMNS_104(f) f(55, 56, 57, 58, 29, 30)
#define COLUMNS_120(f) COLUMNS_112(f) f(59, 60, 61, 62, 31, 32)
#define COLUMNS_128(f) COLUMNS_120(f) f(63, 64, 65, 66, 33, 34)
#define COLUMNS_136(f) COLUMNS_128(f) f(67, 68, 69, 70, 35, 36)
#define COLUMNS_144(f) COLUMNS_136(f) f(71, 72, 73, 74, 37, 38)
#define COLUMNS_152(f) COLUMNS_144(f) f(75, 76, 77, 78, 39, 40)
#define COLUMNS_160(f) COLUMNS_152(f) f(79, 80, 81, 82, 41, 42)
#define COLUMNS_168(f) COLUMNS_160(f) f(83, 84, 85, 86, 43, 44)
#define COLUMNS_176(f) COLUMNS_168(f) f(87, 88, 89, 90, 45, 46)
#define COLUMNS_184(f) COLUMNS_176(f) f(91, 92, 93, 94, 47, 48)
#define COLUMNS_192(f) COLUMNS_184(f) f(95, 96, 97, 98, 49, 50)
#define COLUMNS_200(f) COLUMNS_192(f) f(99, 100, 101, 102, 51, 52)
#define COLUMNS_208(f) COLUMNS_200(f) f(103, 104, 105, 106, 53, 54)
#define COLUMNS_216(f) COLUMNS_208(f) f(107, 108, 109, 110, 55, 56)
#define COLUMNS_224(f) COLUMNS_216(f) f(111, 112, 113, 114, 57, 58)
#define COLUMNS_232(f) COLUMNS_224(f) f(115, 116, 117, 118, 59, 60)
#define COLUMNS_240(f) COLUMNS_232(f) f(119, 120, 121, 122, 61, 62)
#define COLUMNS_248(f) COLUMNS_240(f) f(123, 124, 125, 126, 63, 64)
#define COLUMNS_256(f) COLUMNS_248(f) f(127, 128, 129, 130, 65, 66)

#endif
