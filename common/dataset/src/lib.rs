//! From folders and label files to stored datasets, and back.
