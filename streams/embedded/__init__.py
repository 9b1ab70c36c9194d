"""The runner that chains the stages in one process, over a local RocksDB."""
