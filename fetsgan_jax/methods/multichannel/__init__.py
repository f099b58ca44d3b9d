"""Methods that turn one channel into several. Their `sample` reads channel 0 of the values."""
