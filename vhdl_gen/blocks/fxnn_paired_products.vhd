-- The products of x and two signed weights, each of up to a byte, from the two halves of an SB_MAC16.
-- Those take signed bytes. So an unsigned byte is lowered by 128, and 128 times each weight is added afterwards.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_paired_products is
  generic (
    X_WIDTH      : positive range 1 to 8;
    X_SIGNED     : boolean;
    WEIGHT_WIDTH : positive range 1 to 8
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to 3);
    x        : in  std_logic_vector(X_WIDTH - 1 downto 0);
    weights  : in  std_logic_vector(2 * WEIGHT_WIDTH - 1 downto 0);
    products : out std_logic_vector(2 * (X_WIDTH + WEIGHT_WIDTH) - 1 downto 0)
  );
end entity fxnn_paired_products;

architecture rtl of fxnn_paired_products is
  constant WIDTH      : positive := X_WIDTH + WEIGHT_WIDTH;
  constant IS_LOWERED : boolean  := X_WIDTH = 8 and not X_SIGNED;

  signal factors, bytes, late_bytes : std_logic_vector(15 downto 0);
  signal both                       : std_logic_vector(31 downto 0);
begin
  multipliers : entity work.fxnn_product_pair
    port map (
      clk      => clk,
      enable   => advance(2),
      a        => factors,
      b        => bytes,
      products => both
    );

  around : process (clk)
    variable factor  : signed(7 downto 0);
    variable product : signed(15 downto 0);
  begin
    if rising_edge(clk) then
      factor    := wrapped(lane_of(x, 0, X_WIDTH, X_SIGNED), 8);
      factor(7) := factor(7) xor to_logic(IS_LOWERED);
      if advance(2) = '1' then
        late_bytes <= bytes;
      end if;
      for n in 0 to 1 loop
        if advance(1) = '1' then
          factors(8 * n + 7 downto 8 * n) <= std_logic_vector(factor);
          bytes(8 * n + 7 downto 8 * n)   <= std_logic_vector(wrapped(lane_of(weights, n, WEIGHT_WIDTH), 8));
        end if;
        product := lane_of(both, n, 16);
        if IS_LOWERED then
          product(15 downto 7) := product(15 downto 7) + lane_of(late_bytes, n, 8);
        end if;
        if advance(3) = '1' then
          products((n + 1) * WIDTH - 1 downto n * WIDTH) <= std_logic_vector(wrapped(product, WIDTH));
        end if;
      end loop;
    end if;
  end process around;
end architecture rtl;
