/* Register lists for asm statements. */
#ifndef TB_ISA_GPU_REGISTER_LISTS_H
#define TB_ISA_GPU_REGISTER_LISTS_H

#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_f64 || WIDENS_TO_F64
#define ACCUMULATOR_CONSTRAINT "d"
#elif FORMAT(ACCUMULATOR_TYPE) == FORMAT_f32
#define ACCUMULATOR_CONSTRAINT "f"
#else
#define ACCUMULATOR_CONSTRAINT "r"
#endif

/* COLUMNS_n(f) calls f once for each eight of n columns, after the first eight. f gets the asm operand
 * numbers of those columns' accumulators: four where a register holds one sum, then two where it holds two.
 */
#define COLUMNS_8(f)
#define COLUMNS_16(f) COLUMNS_8(f) f(9, 10, 11, 12, 7, 8)
#define COLUMNS_24(f) COLUMNS_16(f) f(13, 14, 15, 16, 9, 10)
#define COLUMNS_32(f) COLUMNS_24(f) f(17, 18, 19, 20, 11, 12)
#define COLUMNS_40(f) COLUMNS_32(f) f(21, 22, 23, 24, 13, 14)
#define COLUMNS_48(f) COLUMNS_40(f) f(25, 26, 27, 28, 15, 16)
#define COLUMNS_56(f) COLUMNS_48(f) f(29, 30, 31, 32, 17, 18)
#define COLUMNS_64(f) COLUMNS_56(f) f(33, 34, 35, 36, 19, 20)
#define COLUMNS_72(f) COLUMNS_64(f) f(37, 38, 39, 40, 21, 22)
#define COLUMNS_80(f) COLUMNS_72(f) f(41, 42, 43, 44, 23, 24)
#define COLUMNS_88(f) COLUMNS_80(f) f(45, 46, 47, 48, 25, 26)
#define COLUMNS_96(f) COLUMNS_88(f) f(49, 50, 51, 52, 27, 28)
#define COLUMNS_104(f) COLUMNS_96(f) f(53, 54, 55, 56, 29, 30)
#define COLUMNS_112(f) COLUMNS_104(f) f(57, 58, 59, 60, 31, 32)
#define COLUMNS_120(f) COLUMNS_112(f) f(61, 62, 63, 64, 33, 34)
#define COLUMNS_128(f) COLUMNS_120(f) f(65, 66, 67, 68, 35, 36)
#define COLUMNS_136(f) COLUMNS_128(f) f(69, 70, 71, 72, 37, 38)
#define COLUMNS_144(f) COLUMNS_136(f) f(73, 74, 75, 76, 39, 40)
#define COLUMNS_152(f) COLUMNS_144(f) f(77, 78, 79, 80, 41, 42)
#define COLUMNS_160(f) COLUMNS_152(f) f(81, 82, 83, 84, 43, 44)
#define COLUMNS_168(f) COLUMNS_160(f) f(85, 86, 87, 88, 45, 46)
#define COLUMNS_176(f) COLUMNS_168(f) f(89, 90, 91, 92, 47, 48)
#define COLUMNS_184(f) COLUMNS_176(f) f(93, 94, 95, 96, 49, 50)
#define COLUMNS_192(f) COLUMNS_184(f) f(97, 98, 99, 100, 51, 52)
#define COLUMNS_200(f) COLUMNS_192(f) f(101, 102, 103, 104, 53, 54)
#define COLUMNS_208(f) COLUMNS_200(f) f(105, 106, 107, 108, 55, 56)
#define COLUMNS_216(f) COLUMNS_208(f) f(109, 110, 111, 112, 57, 58)
#define COLUMNS_224(f) COLUMNS_216(f) f(113, 114, 115, 116, 59, 60)
#define COLUMNS_232(f) COLUMNS_224(f) f(117, 118, 119, 120, 61, 62)
#define COLUMNS_240(f) COLUMNS_232(f) f(121, 122, 123, 124, 63, 64)
#define COLUMNS_248(f) COLUMNS_240(f) f(125, 126, 127, 128, 65, 66)
#define COLUMNS_256(f) COLUMNS_248(f) f(129, 130, 131, 132, 67, 68)

#endif
