"""CPDs with parameters. ``form`` says what each must do, and every other module is one of them."""
