name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  # One abi3 wheel for each platform serves every Python from 3.14 on.
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
      - name: Test the wheel
        run: |
          python -m pip install --group test "$(echo dist/knnrs-*.whl)[plot,progress,dask]"
          python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  # Python without the GIL cannot load an abi3 wheel.
  free-threaded-wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14t"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist --interpreter python3.14t
          manylinux: "2_28"
      - name: Test the wheel from many threads
        run: |
          python -m pip install hypothesis pytest dist/knnrs-*.whl
          python -m pytest tests/indexes/test_*thread*.py
      - uses: actions/upload-artifact@v4
        with:
          name: free-threaded-wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build from the source distribution and run the example
        run: |
          python -m pip install dist/knnrs-*.tar.gz
          python examples/classify.py
      - name: Build from a git URL and run the example
        run: |
          python -m pip install --force-reinstall --no-deps "git+file://$PWD"
          python examples/classify.py
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
