//! The productions of the shell's grammar. They call each other as the grammar nests.

mod compound;
mod expansion;
mod list;
mod redirection;
mod word;
