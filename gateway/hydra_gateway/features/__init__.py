"""What a user gets: chat, coding, the desktop, schedules, memory and budgets."""
