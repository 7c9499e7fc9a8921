-- The product of two signed bytes in one stage, for the smallest core, which has no room for fxnn_logic_products.
-- Each row adds or passes on, which takes one LUT a bit. Two chains of four rows are faster than one of eight.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity fxnn_npu_byte_product is
  port (
    clk     : in  std_logic;
    a       : in  std_logic_vector(7 downto 0);
    b       : in  std_logic_vector(7 downto 0);
    product : out std_logic_vector(15 downto 0)
  );
end entity fxnn_npu_byte_product;

architecture rtl of fxnn_npu_byte_product is
  function times_nibble (x : signed(7 downto 0); nibble : std_logic_vector(3 downto 0); is_signed : boolean)
    return signed is
    variable total : signed(11 downto 0) := (others => '0');
    variable upper : signed(8 downto 0)  := (others => '0');
  begin
    for row in 0 to 3 loop
      if nibble(row) = '1' then
        if is_signed and row = 3 then
          upper := upper - x;
        else
          upper := upper + x;
        end if;
      end if;
      total(row + 8 downto row) := upper;
      upper                     := upper(8) & upper(8 downto 1);
    end loop;
    return total;
  end function times_nibble;

  signal low, high : signed(11 downto 0);
begin
  multiply : process (clk)
  begin
    if rising_edge(clk) then
      low  <= times_nibble(signed(a), b(3 downto 0), false);
      high <= times_nibble(signed(a), b(7 downto 4), true);
    end if;
  end process multiply;

  product <= std_logic_vector(high + low(11 downto 4)) & std_logic_vector(low(3 downto 0));
end architecture rtl;
