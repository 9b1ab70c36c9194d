"""Where the stages keep their state: typed tables over RocksDB."""
