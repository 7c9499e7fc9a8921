-- The exact products of one value and COUNT signed weights, PACKED of them in each of so many DSP blocks.
-- Logic makes those that are left.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_shared_products is
  generic (
    COUNT        : positive;
    X_WIDTH      : positive;
    X_SIGNED     : boolean;
    WEIGHT_WIDTH : positive;
    DSPS         : natural;
    PACKED       : positive;
    SPACING      : natural;  -- As in fxnn_packed_products, or IN_HALVES
    STAGES       : positive  -- Three, or logic_product_stages if logic makes any
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to STAGES);
    x        : in  std_logic_vector(X_WIDTH - 1 downto 0);
    weights  : in  std_logic_vector(COUNT * WEIGHT_WIDTH - 1 downto 0);
    products : out std_logic_vector(COUNT * (X_WIDTH + WEIGHT_WIDTH) - 1 downto 0)
  );
end entity fxnn_shared_products;

architecture rtl of fxnn_shared_products is
  constant WIDTH   : positive := X_WIDTH + WEIGHT_WIDTH;
  constant IN_DSPS : natural  := smaller(DSPS * PACKED, COUNT);
begin
  each_dsp : for dsp in 0 to DSPS - 1 generate
    constant FIRST : natural  := dsp * PACKED;
    constant TAKEN : positive := smaller(PACKED, COUNT - FIRST);

    type delay_line is array (3 to STAGES) of std_logic_vector(TAKEN * WIDTH - 1 downto 0);

    signal its_weights : std_logic_vector(TAKEN * WEIGHT_WIDTH - 1 downto 0);
    signal made        : delay_line;
  begin
    its_weights <= weights((FIRST + TAKEN) * WEIGHT_WIDTH - 1 downto FIRST * WEIGHT_WIDTH);
    products((FIRST + TAKEN) * WIDTH - 1 downto FIRST * WIDTH) <= made(STAGES);

    paired : if SPACING = IN_HALVES and TAKEN = 2 generate
      multiplier : entity work.fxnn_paired_products
        generic map (
          X_WIDTH      => X_WIDTH,
          X_SIGNED     => X_SIGNED,
          WEIGHT_WIDTH => WEIGHT_WIDTH
        )
        port map (
          clk      => clk,
          advance  => advance(1 to 3),
          x        => x,
          weights  => its_weights,
          products => made(3)
        );
    end generate paired;

    in_one_word : if SPACING /= IN_HALVES or TAKEN = 1 generate
      multiplier : entity work.fxnn_packed_products
        generic map (
          COUNT        => TAKEN,
          SPACING      => choose(TAKEN = PACKED, SPACING, WIDTH),
          X_WIDTH      => X_WIDTH,
          X_SIGNED     => X_SIGNED,
          WEIGHT_WIDTH => WEIGHT_WIDTH
        )
        port map (
          clk      => clk,
          advance  => advance(1 to 3),
          x        => x,
          weights  => its_weights,
          products => made(3)
        );
    end generate in_one_word;

    wait_for_logic : for stage in 4 to STAGES generate
      delay : process (clk)
      begin
        if rising_edge(clk) then
          if advance(stage) = '1' then
            made(stage) <= made(stage - 1);
          end if;
        end if;
      end process delay;
    end generate wait_for_logic;
  end generate each_dsp;

  in_logic : if IN_DSPS < COUNT generate
    multipliers : entity work.fxnn_logic_products
      generic map (
        COUNT        => COUNT - IN_DSPS,
        X_WIDTH      => X_WIDTH,
        X_SIGNED     => X_SIGNED,
        WEIGHT_WIDTH => WEIGHT_WIDTH
      )
      port map (
        clk      => clk,
        advance  => advance,
        x        => x,
        weights  => weights(weights'high downto IN_DSPS * WEIGHT_WIDTH),
        products => products(products'high downto IN_DSPS * WIDTH)
      );
  end generate in_logic;
end architecture rtl;
