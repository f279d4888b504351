//! Users' files, as their tools write them.
