"""The maths behind the pages, from what the store holds to what a browser draws."""
