"""How well figures and quotations are traced."""
