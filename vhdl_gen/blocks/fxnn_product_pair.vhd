-- Two products of signed bytes, which one SB_MAC16 can make.
-- No tool infers that mode, so fxnn's open flow puts the cell itself in this entity's place.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity fxnn_product_pair is
  port (
    clk      : in  std_logic;
    enable   : in  std_logic;
    a        : in  std_logic_vector(15 downto 0);
    b        : in  std_logic_vector(15 downto 0);
    products : out std_logic_vector(31 downto 0)
  );
end entity fxnn_product_pair;

architecture rtl of fxnn_product_pair is
begin
  multiply : process (clk)
  begin
    if rising_edge(clk) then
      if enable = '1' then
        products(15 downto 0)  <= std_logic_vector(signed(a(7 downto 0)) * signed(b(7 downto 0)));
        products(31 downto 16) <= std_logic_vector(signed(a(15 downto 8)) * signed(b(15 downto 8)));
      end if;
    end if;
  end process multiply;
end architecture rtl;
