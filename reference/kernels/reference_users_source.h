/* The body of the epilogue in reference_epilogue.c. An overlay puts the user's own in its place. */
return x;
