"""The learned models: their inputs, their file and the runtimes that execute them."""
