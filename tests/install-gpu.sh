#!/bin/sh
# Installs what the tests of GPUs need in target/gpu: NVIDIA's headers and libraries from its wheels,
# and with micromamba an OpenCL platform that runs on the CPU. With `cuda`, only the former.
set -eu
cd "$(dirname "$0")/.."
folder=$PWD/target/gpu

wheels() {
    name=$folder/$1
    shift
    [ -e "$name/.installed" ] && return
    [ -e "$folder/pip/bin/pip" ] || python3 -m venv "$folder/pip"
    "$folder/pip/bin/pip" install --quiet --disable-pip-version-check --no-deps --upgrade --target "$name" "$@"
    touch "$name/.installed"
}
wheels cuda-11 nvidia-cuda-cupti-cu11==11.8.87 nvidia-cuda-runtime-cu11==11.8.89
wheels cuda-12 nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-runtime-cu12==12.9.79
wheels cuda-13 nvidia-cuda-cupti==13.5.76 nvidia-cuda-runtime==13.5.76

# Not Debian's PoCL: from /etc/OpenCL/vendors, every MPI_Init would load it.
if [ "${1:-}" != cuda ] && [ ! -e "$folder/opencl/.installed" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests of OpenCL take PoCL from conda-forge. Install micromamba, and run this again." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$folder/opencl" --channel conda-forge \
        pocl-cpu=7 clpeak pyopencl python=3.11
    touch "$folder/opencl/.installed"
fi
