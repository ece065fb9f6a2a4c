//! Reads and writes xclbin containers and control-code files.
