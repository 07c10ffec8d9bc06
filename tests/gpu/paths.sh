# Sourced from the top of a checkout or a bundle. It puts a bundle's programs on the path, and lets
# NVRTC and cuBLAS come from the packages of `python3` where the system has none.
[ ! -d bin ] || PATH=$PWD/bin:$PATH
packages=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
for library in "$packages"/nvidia/*/lib; do LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$library; done
export LD_LIBRARY_PATH
