"""Image operations on plain arrays and buffers, independent of `Scene`."""
