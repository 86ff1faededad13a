"""A private Docker engine, accounts and broker for the tests, the demo and the benchmark."""
