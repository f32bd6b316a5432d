"""A generated web service, with the tools and the runtime that audit and repair share."""
