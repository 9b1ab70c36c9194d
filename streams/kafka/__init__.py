"""The runner that puts Kafka topics between the stages."""
