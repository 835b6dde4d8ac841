"""What a structure is: sections, members, damage, matrices and modes."""
