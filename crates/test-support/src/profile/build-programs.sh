#!/bin/sh
# Makes FOLDER/mpi and FOLDER/programs. Arguments: FOLDER STAND_INS CONDA_ROOT.
set -e
rm -rf "$1"
mkdir -p "$1/draft"
# As HPC-X is, it is built for one place and put in another.
micromamba create --yes --quiet --always-copy --override-channels --channel=conda-forge --root-prefix "$3" \
    --relocate-prefix /build-result/ompi --prefix "$1/mpi" 'openmpi=4.1.6=h*'
sh "$2/../build-cuda.sh" "$1/draft" "$2"
# As nccl-tests' Makefile does, it records no path to the library.
cc -O -Wall -Werror -I"$1/mpi/include" -o "$1/draft/all_reduce_perf" "$2/nccl_tests.c" -L"$1/mpi/lib" -lmpi
cp "$1/draft/all_reduce_perf" "$1/draft/all_gather_perf"
rm -rf "$1/mpi/include" "$1/mpi/share/man" "$1/mpi/share/doc" "$1"/mpi/lib/libstdc++* "$1"/mpi/lib/libgfortran*
mv "$1/draft" "$1/programs"
