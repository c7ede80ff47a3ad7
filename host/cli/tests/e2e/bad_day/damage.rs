//! Rows that can't be read, and a database that is older than the conversations.
