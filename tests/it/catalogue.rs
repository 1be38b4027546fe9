//! Current models have their real limits and prices, and a missing price is never silent.
