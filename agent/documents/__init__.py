"""Reads PDF, xlsx and docx files as text, in a child process with limits on its time and memory."""
