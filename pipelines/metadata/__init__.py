"""What people and their apps wrote about a photo, in the file and beside it."""
