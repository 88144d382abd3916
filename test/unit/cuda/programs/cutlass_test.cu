/* A GoogleTest program as CUTLASS's users write them: its device GEMM against its device reference. */
#include <cutlass/gemm/device/gemm.h>
#include <cutlass/util/host_tensor.h>
#include <cutlass/util/reference/device/gemm.h>
#include <cutlass/util/reference/device/tensor_compare.h>
#include <cutlass/util/reference/host/tensor_fill.h>
#include <gtest/gtest.h>

using cutlass::half_t;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
namespace reference = cutlass::reference;

template <class Element, class Layout> struct Integers : cutlass::HostTensor<Element, Layout> {
  Integers(int rows, int columns, uint64_t seed) : cutlass::HostTensor<Element, Layout>({rows, columns}) {
    reference::host::TensorFillRandomUniform(this->host_view(), seed, 4, -4, 0);
    this->sync_device();
  }
};

TEST(Cutlass, tensor_op_gemm_equals_the_reference) {
  const int m = 150, n = 136, k = 200;
  Integers<half_t, RowMajor> a(m, k, 1);
  Integers<half_t, ColumnMajor> b(k, n, 2);
  Integers<float, RowMajor> c(m, n, 3), d(m, n, 4), expected(m, n, 5);
  const auto equal = [&] {
    return reference::device::BlockCompareEqual(d.device_data(), expected.device_data(), d.size());
  };

  reference::device::Gemm<half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float, float>()(
      {m, n, k}, 2.f, a.device_ref(), b.device_ref(), -1.f, c.device_ref(), expected.device_ref());
  EXPECT_FALSE(equal());

  cutlass::gemm::device::Gemm<half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float,
                              cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>
      gemm;
  ASSERT_EQ(gemm({{m, n, k}, a.device_ref(), b.device_ref(), c.device_ref(), d.device_ref(), {2.f, -1.f}}),
            cutlass::Status::kSuccess);
  EXPECT_TRUE(equal());
}
