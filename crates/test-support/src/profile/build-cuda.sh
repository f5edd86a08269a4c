#!/bin/sh
# Makes the stand-ins for the driver's library and for cuBLAS. Arguments: FOLDER STAND_INS FLAG...
set -e
folder=$1 sources=$2
shift 2
set -- -O -Wall -Werror -shared -fPIC "$@"
cc "$@" -Wl,-soname,libcuda.so.1 -o "$folder/libcuda.so.1" "$sources/libcuda.c"
# The driver is too old for the second.
for major in 12 13; do
    cc "$@" -DMAJOR=$major -o "$folder/libcublas.so.$major" "$sources/libcublas.c" "$folder/libcuda.so.1"
done
