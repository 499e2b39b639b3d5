"""OAuth for tool servers: the grants, the stored logins, and the token on each request."""
