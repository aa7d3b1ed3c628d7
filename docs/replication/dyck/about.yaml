score: first-word
focus: ood
highlighted:
- dyck
