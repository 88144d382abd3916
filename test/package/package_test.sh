#!/usr/bin/env bash
# Runs the check that its argument names, in a temporary folder. CMakeLists.txt sets the environment.
set -euxo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

consumer=$SOURCE/test/package/consumer
subject=$SOURCE/examples/subject/my_gemm.c
kernel=SM80_Device_Gemm_f32t_f32t_f32t_simt_f32_32x64x8_32x64x1
if [[ -z ${TILEBED_DEVICE:-} ]]; then
  if [[ -e /dev/nvidiactl ]]; then export TILEBED_DEVICE=gpu; else export TILEBED_DEVICE=sim; fi
fi

needs() { command -v "$1" || { echo "skipped: $1 is not installed" && exit 77; }; }
squares() { [[ $("$@") == "7 10 15 22" ]]; }

# refuses WORDS COMMAND...
refuses() {
  if "${@:2}" >output 2>&1; then return 1; fi
  grep -F -- "$1" output
}

install_and_move() {
  "$CMAKE" --install "$BUILD" --prefix "$scratch/staged"
  mv staged prefix
  lib=$(dirname "$(find "$scratch/prefix" -name libtilebed.a)")
}

is_installed_and_found() {
  install_and_move
  # The libraries define exactly what the header declares.
  grep -ohP '^TILEBED_API [^(]*\Ktilebed_\w+(?=\()' prefix/include/tilebed/*.h | sort >declared
  nm --dynamic --defined-only --format=just-symbols "$lib/libtilebed.so" | sort | diff declared -
  nm --extern-only --defined-only --format=just-symbols "$lib/libtilebed.a" | sort | diff declared -
  # Nothing leads back to the source or the build.
  { readelf --dynamic prefix/bin/tilebed "$lib/libtilebed.so" && cat "$lib"/{cmake/tilebed,pkgconfig}/*; } >paths
  if grep -F -e "$SOURCE/" -e "$BUILD/" paths; then return 1; fi

  # Every link in the manual leads to an installed file.
  grep -roP --include='*.md' '\]\(\K[^):#]+(?=[#)])' prefix/share/doc >links
  while IFS=: read -r page link; do test -e "$(dirname "$page")/$link"; done <links

  prefix/bin/tilebed check --level quick "$kernel"
  "$CMAKE" -S "$consumer" -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" -DSUBJECT="$subject"
  "$CMAKE" --build build
  squares build/with_shared
  squares build/with_static
  "$CMAKE" --build build --target test
}

works_through_pkg_config() {
  needs pkg-config
  install_and_move
  # The manual's own lines, with this prefix.
  cp prefix/share/doc/tilebed/examples/first.c app.c
  grep -E '^(export PKG_CONFIG_PATH|cc app.c)' "$SOURCE/docs/installing.md" | sed "s|/opt/tilebed/lib|$lib|" >manual.sh
  bash -e manual.sh
  ./a.out

  export PKG_CONFIG_PATH=$lib/pkgconfig LD_LIBRARY_PATH=$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  local flags
  read -ra flags < <(pkg-config --cflags --libs tilebed)
  "$CXX" -std=c++11 -Wall -Wextra -pedantic -Werror -x c++ "$consumer/consumer.c" "${flags[@]}" -o as_cxx
  squares ./as_cxx
  printf '#include <stdio.h>\n#include <tilebed/tilebed.h>\nint main(void) { puts(tilebed_version()); }\n' >version.c
  "$CC" version.c "${flags[@]}" -o version
  [[ $(./version) == "$(pkg-config --modversion tilebed)" ]]
}

# A project with CUDA sources, on a machine that may have no GPU.
tests_a_cuda_project() {
  needs "$CUDACXX"
  install_and_move
  sed 's|// Missing here: ||' "$SOURCE/examples/cuda/sgemm.cu" >sgemm.cu
  echo "$kernel" >my.cases
  echo "${kernel/SM80/SM90}" >>my.cases
  local launcher="$scratch/prefix/bin/tilebed;simulate"
  "$CMAKE" -S "$SOURCE/test/package/cuda_consumer" -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DINPUTS="$scratch" -DCMAKE_CUDA_ARCHITECTURES=80-real \
    -DCMAKE_TEST_LAUNCHER="$launcher" -DCMAKE_CROSSCOMPILING_EMULATOR="$launcher"
  "$CMAKE" --build build
  refuses "1 tests failed out of 6" env TILEBED_DEVICE=sim:80 "$(dirname "$CMAKE")/ctest" --test-dir build
  grep -E "Test +#.: mended \.* +Passed" output
  grep -E "Test +#.: several\.first; \[1\] \.* +Passed" output
  grep -E "Test +#.: several\.does nothing .*Failed" output
  grep -E "Test +#.: program \.* +Passed" output
  grep -E "Test +#.: cases\.$kernel \.* +Passed" output
  grep -E "Test +#.: cases\.SM90.*Skipped" output
}

is_fetched_and_precompiled() {
  needs git
  mkdir origin
  cp -r "$SOURCE"/{CMakeLists.txt,cmake,lib,reference,test} origin
  git -C origin init --quiet --initial-branch=main
  git -C origin add .
  git -C origin -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message=snapshot

  "$CMAKE" -S "$consumer" -B build -DTILEBED_URL="file://$scratch/origin" -DSUBJECT="$subject" \
    -DTILEBED_ARCHS=90 -DTILEBED_KERNELS="$kernel"
  "$CMAKE" --build build --parallel "$(nproc)" --target with_shared
  [[ -z $(find build -name tilebed -type f) ]] # the library does not need the command
  "$CMAKE" --build build --parallel "$(nproc)"
  squares build/with_shared
  squares build/with_static "$kernel"
  "$CMAKE" --build build --target test

  # With no NVRTC and no cache, a driver is given the precompiled kernel, and only that one. The fake runs nothing.
  local bare=(env LD_LIBRARY_PATH="$FAKE_DRIVER" TILEBED_DEVICE=gpu TILEBED_NVRTC=/absent TILEBED_CACHE_DIR=/dev/null)
  "${bare[@]}" build/with_shared "$kernel"
  "${bare[@]}" build/with_static "$kernel"
  refuses "NVRTC is missing" "${bare[@]}" build/with_shared "${kernel/32x64x8/64x64x8}"

  "$CMAKE" -B build -S "$consumer" -DTILEBED_KERNELS="$kernel;*NoSuchKernel*"
  refuses "'*NoSuchKernel*' matches no kernel" "$CMAKE" --build build
}

"$1"
