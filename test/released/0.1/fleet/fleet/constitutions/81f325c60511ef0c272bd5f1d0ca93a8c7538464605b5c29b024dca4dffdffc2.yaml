network: { allow: [fleet.example.com] }
