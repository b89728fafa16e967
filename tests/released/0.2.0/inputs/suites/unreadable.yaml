name: unreadable
