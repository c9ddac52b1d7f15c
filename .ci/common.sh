# Sourced by every step: where things are kept, and how a step gets its Python environment.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Toolchains and environments outlive the checkout. Delete this folder to get newer ones.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/knnrs-ci
foreign_targets=(aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-msvc)

# uv compiles no bytecode. If Python kept none either, each of the tests' many new processes would
# take seconds longer to import scikit-learn.
unset PYTHONDONTWRITEBYTECODE

# Cargo locks its target folder, so builds that run beside `scripts/test` share another one.
side_target=$PWD/target/ci

uv() { "$cache/uv/bin/uv" --quiet "$@"; }

# The one release wheel, which `scripts/install` builds and every Python with a GIL can load.
release_wheel() { ls "$PWD"/dist/knnrs-*-abi3-*.whl; }

# Usage: enter_environment NAME PYTHON REQUIREMENT...
# Makes a new environment of that interpreter, installs into it, and puts it first on the PATH.
enter_environment() {
    local folder=$cache/environments/$1
    local python=$2
    shift 2
    uv venv --clear --python "$python" "$folder"
    uv pip install --python "$folder" --only-binary :all: "$@"
    export PATH=$folder/bin:$PATH
}

# Usage: test_without_kernels MARKERS [PYTEST_ARGUMENT...]
# The suite, less the tests of the SIMD kernels: the wheel is the one that `scripts/test` has
# passed, and no kernel depends on the version of Python or of a package.
test_without_kernels() {
    local markers="not simd${1:+ and $1}"
    shift
    python -m pytest -p no:cacheprovider -m "$markers" --ignore tests/indexes/test_simd_levels.py "$@"
}
