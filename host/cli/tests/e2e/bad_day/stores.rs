//! A database that is empty or damaged, and the backups that must outlast it.
