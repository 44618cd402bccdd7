#!/usr/bin/env bash
# Installs GCC 16 and CMake 4.4 from conda-forge with micromamba, for a distribution that lacks
# them. Usage: install-toolchain.sh DIRECTORY; then put DIRECTORY/bin first on PATH.
set -euo pipefail
mkdir -p "${1:?usage: install-toolchain.sh DIRECTORY}/bin"
cd "$1"
micromamba create --quiet -y -p "$PWD/conda" -c conda-forge gcc=16 gxx=16 cmake=4.4

# conda-forge's compilers would otherwise use a private sysroot, and not see the system's libraries.
for compiler in cc c++ gcc g++; do
    printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' "$PWD/conda/bin/$compiler" >"bin/$compiler"
    chmod +x "bin/$compiler"
done
ln -sf "$PWD"/conda/bin/{cmake,cpack,ctest,gcov,gcc-ar,gcc-nm,gcc-ranlib} bin
