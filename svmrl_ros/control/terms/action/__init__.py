"""The discrete action of Shah and Gopal (2012), and who picks it."""
