description: ACT3 with each of its loss terms left out
solver: johnny-act3

# Each part is declared by what switches it off. ℓ0 stays, since it trains the scores that are read.
parts:
  ℓ1 (commitment): {model.commitment_weight: 0}
  ℓ2 (codebook): {model.codebook_weight: 0}
  ℓ3 (reconstruction): {model.reconstruction_weight: 0}
  ℓ4 (sub-enumeration): {model.enumeration_weight: 0}
