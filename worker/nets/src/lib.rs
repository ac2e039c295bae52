//! SCNN-18, its training and its kernels.
