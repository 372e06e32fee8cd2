"""`review`: a local server on which a person looks at the picks and decides."""
