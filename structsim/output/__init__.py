"""What both packages write for people: files, the terminal, pages and charts."""
