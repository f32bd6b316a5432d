"""Generated environments in which an agent does defensive work through tools."""
