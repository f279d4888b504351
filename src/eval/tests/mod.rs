mod intervals;
mod scores;
